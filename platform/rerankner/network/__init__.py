"""The encoder, the pointer decoder, the scorer and beam search. Only `modules` needs torch."""
