"""Turn a call's parameters, whose types are checked already, into the fields of a message."""

from tgbelt_core.telegram.spec import OBJECTS
from worker_kit.testing.model import results, texts
from worker_kit.testing.model.calls import Call
from worker_kit.testing.model.faults import bad_request
from worker_kit.testing.model.files import MEDIA, Files
from worker_kit.testing.model.values import flag, nested, pick, string
from worker_kit.testing.updates import Json

_FILE_METHODS = {f"send{kind.replace('_', '')}": kind for kind in MEDIA}


def sent(call: Call, files: Files) -> Json:
    """The content of the one message that a `send*` call posts."""
    method, params = call.method.lower(), call.params
    if method == "sendmessage":
        return texts.text(params)
    if kind := _FILE_METHODS.get(method):
        return texts.caption(params) | files.attach(call, kind, params, kind)
    match method:
        case "sendrichmessage":
            return texts.rich(params)
        case "sendlocation":
            return location(params)
        case "sendvenue":
            return {"venue": location(params) | _strings(params, "title", "address")}
        case "sendcontact":
            return {"contact": _strings(params, "first_name", "last_name", "phone_number")}
        case "senddice":
            return {"dice": {"emoji": params.get("emoji", "🎲"), "value": 4}}
        case "sendinvoice":
            shown = _strings(params, "title", "description", "currency")
            return {"invoice": {**shown, "start_parameter": "", "total_amount": total_price(params)}}
        case "sendpoll":
            return _poll(params)
        case "sendchecklist":
            return checklist(params)
        case "sendpaidmedia":
            previews = [{"type": "preview"} for _ in nested(params["media"])]
            paid = {"star_count": int(params["star_count"]), "paid_media": previews}
            return texts.caption(params) | {"paid_media": paid}
        case "sendgame":
            return {"game": results.least(("Game",), {"title": params["game_short_name"]})}
    return texts.caption(params)


def media(call: Call, item: Json, files: Files) -> Json:
    """The content for one InputMedia."""
    return texts.caption(item) | files.attach(call, item["type"], item, "media")


def location(params: Json) -> Json:
    place = {name: float(params[name]) for name in ("latitude", "longitude")}
    return {"location": place | pick(params, "live_period")}


def checklist(params: Json) -> Json:
    given = nested(params["checklist"])
    return {"checklist": {"title": given["title"], "tasks": [pick(t, "id", "text") for t in given["tasks"]]}}


def total_price(params: Json) -> int:
    if not (prices := nested(params["prices"])):
        raise bad_request("there must be at least one price")
    return sum(int(price["amount"]) for price in prices)


def _poll(params: Json) -> Json:
    labels = [string(each["text"] if isinstance(each, dict) else each) for each in nested(params["options"])]
    given = {"id": "1", "type": "regular", "is_anonymous": True} | _strings(params, "question", "type")
    given |= {
        name: flag(value) for name, value in params.items() if OBJECTS["Poll"].fields.get(name) == ("bool",)
    }
    options = [{"persistent_id": label, "text": label, "voter_count": 0} for label in labels]
    return {"poll": results.least(("Poll",), given) | {"options": options}}


def _strings(params: Json, *names: str) -> Json:
    return {name: string(params[name]) for name in names if name in params}
