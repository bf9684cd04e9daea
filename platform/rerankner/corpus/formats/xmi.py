"""UIMA CAS XMI, as INCEpTION writes it. Only this format needs dkpro-cassis."""

import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format, starts_with
from rerankner.corpus.formats.webanno import LABEL_FEATURE, SYNTAX, document_name
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.facts import Link, details_of, holds_concepts, linked
from rerankner.corpus.reading.markup import parse_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import ShapeError, Source

_TOOLS_OWN = ("uima.", "de.tudarmstadt.ukp.clarin.", "de.tudarmstadt.ukp.inception.")


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    """A span layer's annotations are mentions. Those of a relation layer have a Governor and a Dependent."""
    cas = _load(source)
    text = source.string(1, cas.sofa_string, "the text")
    ids, annotations, links = [], [], []
    for each in cas.select_all_annotations():
        if "referenceType" in (values := _features(each)):
            source.note_once(1, UNREAD_COREFERENCE)
        elif not SYNTAX.search(each.type.name) and not each.type.name.startswith(_TOOLS_OWN):
            where, layer = f"xmi:id {each.xmiID}", each.type.short_name
            if layer.endswith(("Token", "Sentence")):
                raise source.unexpected(where, "INCEpTION's layers, which tell entities from words", each.type.name)
            label = values.pop(_label_feature(each.type), None) or layer
            if values.get("Governor") is not None and values.get("Dependent") is not None:
                links.append(Link(where, label, values["Governor"].xmiID, values["Dependent"].xmiID))
            elif hasattr(each, "begin"):
                source.notes.detect(f"the layer {layer}")
                listed = [(name, one) for name, v in values.items() for one in getattr(v, "elements", None) or [v]]
                details = details_of((name, str(one)) for name, one in listed if isinstance(one, str | int | float))
                annotations.append(Annotation(where, label, [(each.begin or 0, each.end or 0)], details=details))
                ids.append(each.xmiID)
                for slot in (one for _, one in listed if getattr(one, "target", None) is not None):
                    links.append(Link(where, getattr(slot, "role", None) or layer, each.xmiID, slot.target.xmiID))
    mentions = place_mentions(source, text, annotations, options.model_copy(update={"offsets": "code-points"}))
    yield linked(source, Document(text=text, id=document_name(source), mentions=mentions), ids, links)


def _features(annotation: Any) -> dict[str, Any]:
    return {f.name: annotation[f.name] for f in annotation.type.all_features if f.name not in ("sofa", "begin", "end")}


def _label_feature(layer: Any) -> str:
    """As in WebAnno's TSV. cassis adds _ to `type`."""
    names = [f.name for f in layer.all_features if f.rangeType.name == "uima.cas.String" and not holds_concepts(f.name)]
    return min(names, key=lambda name: not LABEL_FEATURE.fullmatch(name.rstrip("_")), default="")


def _load(source: Source) -> Any:
    try:
        import cassis
        from cassis.typesystem import TypeNotFoundError
    except ImportError:
        raise InputError(f"{source.name} is XMI, which needs the `uima` extra: `pip install dkpro-cassis`.") from None
    beside = None
    with suppress(InputError):  # there is none, and the folders beside have different ones
        beside = source.find(["TypeSystem.xml"])
    for each in filter(None, (source, beside)):
        parse_xml(each)  # which refuses entities and deep nesting, as cassis does not
    try:
        with warnings.catch_warnings(action="ignore"):  # of features that are named like Python's keywords
            types = _type_system(beside and beside.data)
            return cassis.load_cas_from_xmi(io.BytesIO(source.data.lstrip()), types, trusted=True)
    except TypeNotFoundError as error:
        raise ShapeError(f"{source.name}: {error.message} Put the TypeSystem.xml of its export beside it.") from None
    except Exception as error:  # cassis has no error of its own for a damaged file
        raise InputError(f"{source.name} is not valid XMI, or does not suit its TypeSystem.xml: {error!r}.") from None


@lru_cache(maxsize=1)  # a project has a copy for each document
def _type_system(data: bytes | None) -> Any:
    import cassis

    return cassis.load_typesystem(io.BytesIO(data)) if data else cassis.load_dkpro_core_typesystem()


XMI = Format("uima-xmi", starts_with(r"(<[?!][^>]*>\s*)*+<xmi:XMI\b"), read, copies="each member")
