"""What `load_table` gives."""

from tfc._core import Tensor


class Table(dict[str, Tensor]):
    """A dict of columns. For a column of text, `labels[name][code]` is the word that a code stands for."""

    labels: dict[str, list[str]]
