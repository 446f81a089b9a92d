from tests.laptop import course, laptop

__all__ = ["course", "laptop"]
