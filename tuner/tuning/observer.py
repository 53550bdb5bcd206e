"""How a study tells the command line or the Python calls what it is doing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tuner.search.books import Progress
    from tuner.store.records import Design


class Observer:
    """This one shows nothing."""

    def notice(self, message: str) -> None:
        """Something that the user may have to act on."""

    def news(self, message: str) -> None:
        """Something that is going as planned."""

    def stage(self, activity: str) -> None:
        """What is being done from now on."""

    def progress(self, progress: "Progress", design: "Design") -> None:
        """Several times a second, during a search."""
