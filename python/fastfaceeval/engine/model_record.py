"""What a result records of the model that made its embeddings."""

from ..result import Result
from .tables import printable


def model_line(result: Result) -> str:
    """Returns a line on the model and what it was given, or nothing if no model ran."""
    if not (model := result.settings.get("model")):
        return ""
    runtime = f"{model['runtime']}, {model['device']}, {model['precision']}"
    line = f"Model {model['name']} ({runtime}): {model['preprocessing']}"
    if "detector" in model:
        line += f"; the {model['detector']['face']} face of {model['detector']['name']}"
    elif model.get("alignment"):
        line += "; aligned by landmarks"
    elif model["resize"]:
        line += f"; resized by {model['resize']}"
    return printable(line)
