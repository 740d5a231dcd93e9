"""Rankings that are fair to items. Arrays in, values out."""
