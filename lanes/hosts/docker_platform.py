"""Docker's platform names, such as linux/arm/v7, and which images serve them."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

# The other spellings that engines accept, as an architecture and a variant.
_ALIASES = {
    "x86_64": ("amd64", ""),
    "x86-64": ("amd64", ""),
    "i386": ("386", ""),
    "aarch64": ("arm64", ""),
    "armhf": ("arm", "v7"),
    "armel": ("arm", "v6"),
}
_DEFAULT_VARIANTS = {"amd64": "v1", "arm": "v7", "arm64": "v8"}


class Platform(msgspec.Struct, frozen=True):
    architecture: str
    variant: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, variant = text.lower().removeprefix("linux/").partition("/")
        architecture, implied = _ALIASES.get(name, (name, ""))
        return cls(architecture, f"v{variant}" if variant.isdecimal() else variant or implied)

    @classmethod
    def of_image(cls, facts: Mapping[str, Any]) -> Self:
        return cls.parse(f"{facts.get('Architecture') or ''}/{facts.get('Variant') or ''}")

    def __str__(self) -> str:
        return f"linux/{self.name}"

    @property
    def name(self) -> str:
        return f"{self.architecture}/{self.variant}" if self.variant else self.architecture

    def matches(self, image: Self) -> bool:
        """Many images record no variant, and so match any."""
        variant_matches = not self._level or image.variant in ("", self._level)
        return image.architecture == self.architecture and variant_matches

    def accepts(self, image: Self) -> bool:
        """An earlier variant runs too, and a registry serves one where it has no exact match."""
        return self.matches(image) or (
            image.architecture == self.architecture and image.variant < self._level
        )

    def is_native_to(self, engine: Self) -> bool:
        """Not 32-bit Arm on arm64: many of those processors, Apple's included, cannot run it."""
        pair = (self.architecture, engine.architecture)
        return self.architecture == engine.architecture or pair == ("386", "amd64")

    @property
    def _level(self) -> str:
        return self.variant or _DEFAULT_VARIANTS.get(self.architecture, "")
