from os import PathLike

VERSION: str

class HallmarkError(Exception): ...

class Checking:
    def __init__(
        self,
        path: str | PathLike[str],
        text: str | None,
        place: str | None,
        tables: dict[str, object],
        server: str | None,
        now: str | None,
        changes: list[str],
    ) -> None: ...
    def report(self) -> str: ...
    def failing_rows(self, limit: int | None) -> list[str]: ...

def draft(
    place: str | None, tables: dict[str, object], now: str | None, changes: list[str]
) -> tuple[str, list[str]]: ...
def render(report: str, contract: str | PathLike[str], is_html: bool) -> str: ...
def main(arguments: list[str], python: str) -> int: ...
