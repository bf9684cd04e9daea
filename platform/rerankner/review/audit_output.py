"""An audit as records, and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import mention_record
from rerankner.reports.exhibits import Exhibit, SideColours, exhibit, quoted, stretch
from rerankner.reports.pages import standalone_page
from rerankner.review.findings import KINDS, Finding, Inconsistency

_SHOWN, _IDS_SHOWN = 300, 5

Findings = Sequence[tuple[int, Finding]]
"""The likeliest first, each with its document's index."""


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    findings: list[dict[str, Any]]  # the lines of the .jsonl
    inconsistent: list[dict[str, Any]]  # strings, with how often they are `annotated`, and the `places` where not


def audit_result(documents: Sequence[Document], found: Findings, strings: Sequence[Inconsistency]) -> AuditResult:
    def record(document: Document, finding: Finding) -> dict[str, Any]:
        spans = finding.mention.spans
        return {
            "id": document.id,
            "kind": finding.kind,
            "annotated": finding.annotated and mention_record(finding.annotated),
            "suggested": finding.suggested and mention_record(finding.suggested),
            "score": round(finding.score, 6),
            "context": document.text[slice(*stretch(document.text, spans[0][0], spans[-1][1]))],
        }

    inconsistent = [
        vars(each) | {"places": [{"id": documents[index].id, "span": [*span]} for index, span in each.places]}
        for each in strings
    ]
    return AuditResult(findings=[record(documents[index], each) for index, each in found], inconsistent=inconsistent)


def audit_page(job: str, documents: Sequence[Document], found: Findings, strings: Sequence[Inconsistency]) -> str:
    by_kind = {kind.capitalize(): [each for each in found if each[1].kind == kind] for kind in KINDS}
    shown = {
        kind: (len(own), [_exhibit(documents[i], each) for i, each in own[:_SHOWN]]) for kind, own in by_kind.items()
    }
    rows = [
        (s.text, s.label, s.annotated, len(s.places), ", ".join(str(documents[i].id) for i, _ in s.places[:_IDS_SHOWN]))
        for s in strings[:_SHOWN]
    ]
    return standalone_page("audit.html", job=job, findings=shown, strings=rows, sides=SideColours())


def _exhibit(document: Document, finding: Finding) -> Exhibit:
    sides = {"annotated": [*filter(None, [finding.annotated])], "suggested": [*filter(None, [finding.suggested])]}
    others = [mention for mention in document.mentions or () if mention != finding.annotated]
    heading = f"Score {finding.score:.2f}: " + quoted(finding.mention)
    return exhibit(heading, document, sides["annotated"] + sides["suggested"], sides | {"other": others})
