"""The command's spelling of the settings and jobs that messages name."""

_FLAG_OF_KEYWORD = {"origin": "from"}


class Flags:
    """Writes `--keep-utility 0.95` and `fairrec adjust`."""

    def setting(self, name: str, value: object) -> str:
        flag = "--" + _FLAG_OF_KEYWORD.get(name, name).replace("_", "-")
        return flag if value is None or value is True else f"{flag} {value}"

    def job(self, name: str) -> str:
        return f"`fairrec {name}`"
