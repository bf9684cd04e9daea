"""From a trained network's weights to the graphs that `OnnxNetwork` runs."""

from functools import partial

from rerankner.network.onnx.decoder import references_graph, scorer_graph, step_graph, words_graph
from rerankner.network.onnx.encoder import attention_graph, attention_heads, embeddings_graph, feed_forward_graph
from rerankner.network.onnx.graph import Graph, Weights
from rerankner.network.onnx.network import Config, half_layers


def to_graphs(weights: Weights, config: Config, *, int8: bool = True) -> dict[str, bytes]:
    """`config` is the backbone's. Without `int8` they compute what torch does."""
    of_one, heads = partial(Graph, weights, int8=int8), attention_heads(config)
    graphs = {
        "embeddings": embeddings_graph(of_one(), config),
        "words": words_graph(of_one(), heads),
        "step": step_graph(Graph(weights), heads),
    }
    for number, name in enumerate(half_layers(config)):
        graphs[name] = (attention_graph, feed_forward_graph)[number % 2](of_one(), config, number // 2)
    if "scorer.widths" in weights:
        graphs["scorer"] = scorer_graph(of_one())
    if "cues.keys.weight" in weights:
        graphs["references"] = references_graph(Graph(weights))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}
