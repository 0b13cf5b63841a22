// Report 2's final model, without Transformer-XL.
(import 'lib/words.libsonnet') {
  hidden:: 125,
  dropout:: if $.as_reported then 0.3 else 0.2,
  embedding_width:: 200,
  word_dropout:: 0.1,
  feature_set:: 'all',
  verifier:: true,
  classic_pointer:: $.reported_network,
  model+: {
    [if $.verifier && $.reported_network then 'shares_pool']: true,
    embedder+: { dropout: $.dropout, dropout_across_time: true },
    encoder: {
      type: 'qa_joint',
      encoder: { type: 'qa_three_level', hidden_dim: $.hidden, dropout: $.dropout },
    },
    interaction: { type: 'qa_fusion', hidden_dim: $.hidden, dropout: $.dropout },
    head: if $.classic_pointer then { type: 'qa_pointer_network', hidden_dim: $.hidden } else { type: 'qa_pointer' },
    max_answer_length: $.reported_cap(15),
  },
  reported_trainer:: { optimizer: { type: 'adamax', lr: 0.002 }, grad_norm: 10 },
}
