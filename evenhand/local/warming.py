"""Work that each of a launcher's many services would otherwise do for itself, on first use."""

from collections.abc import Iterable
from importlib import import_module

from evenhand.reports.page import prepare
from evenhand_core.documents import Document


def warm(modules: Iterable[str], page: str, documents: Iterable[type[Document]]) -> None:
    """Import modules, and compile the template of the services' own page and their documents' validators."""
    for module in (*modules, "numpy.ma", "numpy.random"):
        import_module(module)
    prepare(page)
    for document in documents:
        document.model_rebuild()
