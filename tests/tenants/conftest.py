from tests.knowledge.conftest import served

__all__ = ["served"]
