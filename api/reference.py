"""An API's OpenAPI schema as one of the site's own pages."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[str, Any]


class Reference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **_: Any) -> HttpResponse:
        schema = api.get_openapi_schema()
        operations = [
            {
                "call": f"{method.upper()} {path}",
                "description": operation.get("description", ""),
                "takes": _body(operation.get("requestBody", {})),
                "returns": _body(next(iter(operation["responses"].values()))),
            }
            for path, methods in schema["paths"].items()
            for method, operation in methods.items()
        ]
        shapes = {name: _fields(shape) for name, shape in schema["components"]["schemas"].items()}
        context = {"title": api.title, "operations": operations, "shapes": shapes}
        return render(request, "api/reference.html", context)


def _body(part: Json) -> str:
    schema = part.get("content", {}).get("application/json", {}).get("schema")
    return _kind(schema) if schema else ""


def _fields(shape: Json) -> list[Json]:
    """An enumeration has none, and is shown as one."""
    return [
        {
            "name": name,
            "kind": _kind(field),
            "default": json.dumps(field["default"]) if "default" in field else "",
            "description": field.get("description", ""),
        }
        for name, field in shape.get("properties", {"value": shape}).items()
    ]


def _kind(schema: Json) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": options} | {"allOf": options}:
            return " or ".join(map(_kind, options))
        case {"enum": values}:
            return " or ".join(map(json.dumps, values))
        case {"const": value}:
            return json.dumps(value)
        case {"items": items}:
            return f"[{_kind(items)}]"
        case {"slider": {"min": low, "max": high}}:
            return f"{schema['type']}, {low} to {high}"
    return str(schema.get("type", "anything"))
