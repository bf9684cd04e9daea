"""What the names of keys suggest. A name chooses among the mappings that fit a file, and never makes one fit."""

import re
from functools import lru_cache

START = re.compile(r"start|begin|from|first|offset$|^off0$|^pos(ition)?$")
END = re.compile(r"end|stop|last|^to|^off1$")
LENGTH = re.compile(r"len|size|width")
OF_WORDS = re.compile(r"tok|word")
WORDS = re.compile(r"^(orth|form|text|(tokens?|words?)(text|form)?|tokenizedtext|sentence)$")
TEXT = re.compile(r"text|content|document$|body|sentence$|source$|note$")
QUOTE = re.compile(r"text|quote|surface|^(mention|phrase|span|word|string|substring|content|entityvalue)$")
LABEL = re.compile(r"(labels?|types?|tags?|category|categories|class|classes|kind|displayname)(name|value)?$|^ner?$")
MAYBE_LABEL = re.compile(r"label|type|tag|class|categor|entity|^(name|value|title|obj|concept|code)$")
NO_LABEL = re.compile(r"(id|ids|status|state|colou?r|comments?|notes?|date|time|edat|edby|origin|source|language)$")
ID = re.compile(r"id$|key$|name$|file|^doc|location|path|ur[il]$|index$|number$|^no$")
OWN_ID = re.compile(r"^(doc|document|note|text|record|example|task)?(id|uid|uuid|name)$")
ANNOTATOR = re.compile(r"^(annotator|user|rater|coder|worker|author|labell?er|createdby|annotatedby)(id|name|email)?$")
ATTRIBUTES = re.compile(r"^(attributes|attrs|features|properties)\.")
PREDICTED = re.compile(
    r"suggest|predict|preds?\b|model|machine|auto|pre_?(annot|label)|reject|negative|incorrect", re.I
)
# Of elements and labels that give a text's structure.
LAYOUT = re.compile(r"(space)?(tokens?|words?)|sent(ence)?s?|split|para(graph)?s?|lines?|sections?|pages?|[spw]", re.I)
GENERIC = re.compile(r"(named)?_?(entity|entities|ents?)|annotations?|mentions?|spans?|tags?|labels?|items?|gold", re.I)
STATUS = re.compile(r"status$|^answer$|ed$")
GOOGLES_START = re.compile(r"^(start|begin)offset$")  # which is left out where it is 0
OCCURRENCES = re.compile(r"mentions|occurrences|instances|points|matches")
RELATIONS = re.compile(r"relation|link|edge")
HEAD = re.compile(r"head|from|source|subj|arg1|parent|governor")
TAIL = re.compile(r"tail|^to|target|^obj|arg2|child|dependent")


@lru_cache(maxsize=4096)
def name_of(path: str) -> str:
    """Its last key, in lower case, and only its letters and digits. An element's own text goes by the element."""
    keys = re.sub(r"\[[0-9]*\]", "", path).removesuffix("._text")
    return re.sub(r"[\W_]", "", keys.rpartition(".")[2].lower())


def is_named(path: str, pattern: re.Pattern[str]) -> bool:
    return pattern.search(name_of(path)) is not None
