// Report 1's frame, and the parts that its four models choose from.
(import 'words.libsonnet') {
  heads:: 4,

  lstm:: { type: 'qa_bilstm', hidden_dim: $.hidden, dropout: $.dropout },
  blocks:: {
    type: 'qa_qanet',
    hidden_dim: $.hidden,
    num_heads: $.heads,
    dropout: $.dropout,
    layer_dropout_per_block: $.reported_network,
  },
  qanet_encoder:: $.blocks { num_blocks: 1, num_convolutions: 4, kernel_size: 7 },

  bidaf_head:: {
    head: { type: 'qa_bidaf', encoder: $.lstm { num_layers: 2 }, end_encoder: $.lstm },
    max_answer_length: $.reported_cap(15),
  },
  qanet_head:: {
    head: {
      type: 'qa_qanet',
      hidden_dim: $.hidden,
      dropout: $.dropout,
      encoder: $.blocks { num_blocks: 7, num_convolutions: 2, kernel_size: 5 },
    },
    max_answer_length: $.reported_cap(30),
  },

  // QANet's settings, which the hybrids keep.
  hidden:: 128,
  dropout:: 0.1,
  model+: { interaction: { type: 'qa_bidaf' } },
  reported_trainer:: $.qanet_trainer,
  qanet_trainer:: {  // the QANet paper's; report 1 gives only the rate
    optimizer: { type: 'adam', lr: 1e-3, betas: [0.8, 0.999], eps: 1e-7, weight_decay: 3e-7 },
    learning_rate_scheduler: { type: 'qa_warmup', warmup_steps: 1000 },
    moving_average: { type: 'qa_exponential', decay: 0.9999 },
  },
}
