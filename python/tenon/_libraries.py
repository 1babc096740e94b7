"""Loads the compiler, or says what it lacks."""

from tenon._runtime import Error


def require_compiler() -> None:
    try:
        from tenon import _compiler  # noqa: F401
    except ImportError as error:
        raise Error(
            f"cannot load Tenon's compiler ({error}); "
            "install its libraries with: sudo apt-get install libmlir-22"
        ) from None
