"""All that adapts the unmodified AllenNLP 2.10.1 to current libraries."""
