"""Nash welfare of exposure: Do, Corbett-Davies, Atif and Usunier, 2021."""

from .nash import Nash

WELFARE = Nash()
