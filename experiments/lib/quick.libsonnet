// Not the reports' recipe, but one for short runs: match features, and a high rate that decays.
{
  batch_size:: 32,
  features:: ['exact_match', 'lower_match'],
  trainer+: {
    optimizer: { type: 'adam', lr: 2e-3 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
  },
}
