"""The engine as a middleware for LangChain's `create_agent`. It needs the `langchain` extra."""

try:
    import langchain.agents  # noqa: F401
except ImportError as error:
    raise ImportError("throughline.langchain needs the extra `throughline[langchain]`") from error

from throughline.langchain._middleware import MiddlewareOptions, ThroughlineMiddleware

__all__ = ["MiddlewareOptions", "ThroughlineMiddleware"]
