"""Units of length, as files spell them."""

from __future__ import annotations

from ..errors import InputError

_SPELLINGS = {
    1e-6: ("nm", "nanometer", "nanometre"),
    1e-3: ("um", "µm", "μm", "micron", "micrometer", "micrometre"),
    1.0: ("mm", "millimeter", "millimetre", "", "?", "unknown"),
    10.0: ("cm", "centimeter", "centimetre"),
    1000.0: ("m", "meter", "metre"),
}


def millimetres_in(unit: str, name: object) -> float:
    """The length of a unit. An unstated one is a millimetre. `name` stands for the file in messages."""
    for length_mm, spellings in _SPELLINGS.items():
        if unit.lower() in (*spellings, *(f"{word}s" for word in spellings if len(word) > 2)):
            return length_mm
    raise InputError(f"{name} gives its lengths in '{unit}', which is no known unit. Save it in millimetres.")
