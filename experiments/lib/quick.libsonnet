// For one to three epochs on a CPU: the reports' settings, with match features and a decaying rate.
{
  as_reported:: true,
  batch_size:: 32,
  features:: ['exact_match', 'lower_match'],
  model+: { max_answer_length: null },
  trainer+: {
    optimizer: { type: 'adam', lr: 2e-3 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
  },
}
