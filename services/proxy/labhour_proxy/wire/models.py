"""The list of models, in a shape that both OpenAI's and Anthropic's clients read."""

from labhour_core.models.conversation import Json


def model_list(names: list[str]) -> Json:
    openai = {"object": "model", "created": 0, "owned_by": "labhour"}
    anthropic = {"type": "model", "created_at": "1970-01-01T00:00:00Z"}
    data = [{"id": name, "display_name": name, **openai, **anthropic} for name in names]
    return {"object": "list", "data": data, "has_more": False, "first_id": names[0], "last_id": names[-1]}
