"""Turns live wrappers over a kernel into plain C. See docs/translator.md."""

from shmvec.translate.errors import Exit, Refusal
from shmvec.translate.translation import Translation, translate

__all__ = ["Exit", "Refusal", "Translation", "translate"]
