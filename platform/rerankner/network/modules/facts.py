"""The fact head: a logit for each attribute of a mention, and for each relation of a pair of mentions.

It reads the encoder's word states, so a pair costs a few small products and no pass of the encoder. The words are first
read again with the mentions marked on them. A pair then attends to the words of its sentences. Last, it hears what was
said of the other pairs that share one of its mentions, since a dose seldom belongs to two drugs.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from rerankner.network.modules.kernels import Linear, dropout
from rerankner.network.pairs import FactSchema

_WIDTH, _HEADS, _LAYERS, _MESSAGE = 192, 4, 2, 32
_DROPOUT = 0.1
_PRIOR = -3.0
_SHUT = -1e4  # an attention score that gets no weight
_WAYS = 6  # in which `_ways` describes an offset
_MOST_MENTIONS, _MOST_SENTENCES = 8, 4  # apart, that are told from one another
_WORD_STEPS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


class FactHead(nn.Module):
    def __init__(self, state_width: int, labels: int, schema: FactSchema) -> None:
        super().__init__()
        self.schema, channels = schema, len(schema.channels)
        self.words = Linear(state_width, _WIDTH)
        self.marks = nn.Parameter(torch.randn(labels, 3 * _WIDTH) / 2)  # on its words, on its first, and on itself
        self.layers = nn.ModuleList(_Layer() for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(_WIDTH)
        self.keys, self.values = Linear(_WIDTH, _WIDTH), Linear(_WIDTH, _WIDTH)
        self.mention = Linear(3 * _WIDTH, _WIDTH)
        self.as_head, self.as_tail = _End(), _End()
        self.between = nn.Parameter(torch.linspace(2, 0, _HEADS)[:, None])
        self.pair = Linear(5 * _WIDTH, _WIDTH)
        self.distance = Linear(2 * (len(_WORD_STEPS) + _MOST_MENTIONS) + _MOST_SENTENCES, _WIDTH)
        self.message = Linear(_WIDTH, _MESSAGE)
        self.rethink = Linear(_WIDTH + 4 * _MESSAGE, _WIDTH)
        self.draft, self.output = nn.Linear(_WIDTH, channels), nn.Linear(_WIDTH, channels)
        for layer in (self.draft, self.output):
            nn.init.constant_(layer.bias, _PRIOR)

    def forward(
        self,
        states: Tensor,
        sentence: Tensor,
        inside: Tensor,
        first: Tensor,
        last: Tensor,
        label: Tensor,
        head: Tensor,
        tail: Tensor,
        allowed: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Logits, [pair, channel], and those of the draft before the pairs heard of one another. See `PairArrays`."""
        places = torch.arange(states.shape[0], device=states.device)
        on_words, on_first, on_itself = self.marks[label].split(_WIDTH, dim=1)
        words = self.words(self._dropped(states)) + inside.T @ on_words + (places[:, None] == first).float() @ on_first
        ways, apart = _ways(places - places[:, None]), (sentence != sentence[:, None]) * _SHUT
        for layer in self.layers:
            words = layer(words, ways, apart)
        words = self.norm(words)

        mean = inside @ words / inside.sum(1, keepdim=True)
        mentions = self._dropped(self.mention(torch.cat([words[first], words[last], mean], dim=1)) + on_itself)
        ways = _ways((places - last[:, None]).clamp(min=0) + (places - first[:, None]).clamp(max=0))
        keys, own = _by_head(self.keys(words)), sentence == sentence[first][:, None]
        heads, head_scores = (each.index_select(0, head) for each in self.as_head(mentions, keys, ways))
        tails, tail_scores = (each.index_select(0, tail) for each in self.as_tail(mentions, keys, ways))
        gap_start, gap_end = torch.minimum(last[head], last[tail]), torch.maximum(first[head], first[tail])
        seen = own[head] | own[tail]
        between = (seen & (places > gap_start[:, None]) & (places < gap_end[:, None])).float()
        scores = head_scores + tail_scores + between[:, None] * self.between + (~seen * _SHUT)[:, None]
        attended = _joined(scores.softmax(2).transpose(0, 1) @ _by_head(self.values(words)))
        in_gap = between @ words / between.sum(1, keepdim=True).clamp(min=1)

        pairs = self.pair(self._dropped(torch.cat([heads, tails, heads * tails, attended, in_gap], dim=1)))
        sentences = (sentence[first[tail]] - sentence[first[head]]).abs()
        pairs = gelu(pairs + self.distance(_distances(gap_end - gap_start, tail - head, sentences)))
        draft = self.draft(self._dropped(pairs))
        news = self._news(pairs, (draft.detach().sigmoid() * allowed).sum(1, keepdim=True), head, tail, label)
        return self.output(self._dropped(pairs + gelu(self.rethink(torch.cat([pairs, news], dim=1))))), draft

    def _news(self, pairs: Tensor, chance: Tensor, head: Tensor, tail: Tensor, label: Tensor) -> Tensor:
        """From the other pairs that have a pair's head or tail as their head or tail, each as far as it is likely."""
        messages = self.message(pairs).tanh() * chance.clamp(max=1)
        mentions = torch.arange(label.shape[0], device=label.device)[:, None]
        sent, received = ((mentions == end).float() @ messages for end in (head, tail))
        return torch.cat([sent[head] - messages, received[head], sent[tail], received[tail] - messages], dim=1).tanh()

    def _dropped(self, states: Tensor) -> Tensor:
        return dropout(states, _DROPOUT, self.training)


class _Layer(nn.Module):
    """A transformer's layer within each sentence. It starts with half of its heads looking back, and half ahead."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.projections, self.mixed = Linear(_WIDTH, 3 * _WIDTH), Linear(_WIDTH, _WIDTH)
        self.expansion, self.output = Linear(_WIDTH, 2 * _WIDTH), Linear(2 * _WIDTH, _WIDTH)
        self.habits = nn.Parameter(_first_habits())

    def forward(self, words: Tensor, ways: Tensor, apart: Tensor) -> Tensor:
        queries, keys, values = map(_by_head, self.projections(self.attention_norm(words)).split(_WIDTH, dim=1))
        scores = (queries * (_WIDTH // _HEADS) ** -0.5) @ keys.transpose(1, 2) + (self.habits @ ways).transpose(0, 1)
        words = words + dropout(self.mixed(_joined((scores + apart).softmax(2) @ values)), _DROPOUT, self.training)
        return words + dropout(self.output(gelu(self.expansion(self.norm(words)))), _DROPOUT, self.training)


class _End(nn.Module):
    """A mention as the head of a pair, or as its tail."""

    def __init__(self) -> None:
        super().__init__()
        self.state, self.query, self.habits = (
            Linear(_WIDTH, _WIDTH),
            Linear(_WIDTH, _WIDTH),
            Linear(_WIDTH, _HEADS * _WAYS),
        )
        with torch.no_grad():
            self.habits.weight.zero_()
            self.habits.bias.copy_(_first_habits().flatten() / 2)

    def forward(self, mentions: Tensor, keys: Tensor, ways: Tensor) -> tuple[Tensor, Tensor]:
        """Its state, and its part of the pair's attention scores, [mention, head, word]."""
        by_content = _by_head(self.query(mentions) * (_WIDTH // _HEADS) ** -0.5) @ keys.transpose(1, 2)
        by_place = self.habits(mentions).reshape(-1, _HEADS, _WAYS) @ ways
        return self.state(mentions), by_content.transpose(0, 1) + by_place


def _ways(offsets: Tensor) -> Tensor:
    """[row, way, word]: whether the word lies before, just before, and how far; and the same for after."""
    sides = [(-offsets).clamp(min=0).float(), offsets.clamp(min=0).float()]
    return torch.stack([way for side in sides for way in (side.clamp(max=1), (side == 1).float(), side.log1p())], dim=1)


def _first_habits() -> Tensor:
    near, far, away = [2.0, 1, -2], [1.0, 0, -0.7], [-2.0, 0, -1]
    return torch.tensor([near + away, away + near, far + away, away + far])


def _distances(words: Tensor, mentions: Tensor, sentences: Tensor) -> Tensor:
    """[pair, step]: which steps each distance is beyond. The first two count apart for each order of the mentions."""
    steps = [words.new_tensor(_WORD_STEPS), *(words.new_tensor(range(n)) for n in (_MOST_MENTIONS, _MOST_SENTENCES))]
    beyond = torch.cat([words[:, None] > steps[0], mentions.abs()[:, None] > steps[1]], dim=1)
    forwards = mentions[:, None] > 0
    return torch.cat([beyond & forwards, beyond & ~forwards, sentences[:, None] > steps[2]], dim=1).float()


def _by_head(states: Tensor) -> Tensor:
    return states.reshape(-1, _HEADS, _WIDTH // _HEADS).transpose(0, 1)


def _joined(by_head: Tensor) -> Tensor:
    return by_head.transpose(0, 1).reshape(-1, _WIDTH)
