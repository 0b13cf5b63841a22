// For one to three epochs on a CPU: small batches, no moving average, and a short warm-up.
{
  as_reported:: true,
  reported_network:: false,
  batch_size:: 32,
  feature_set:: 'match',
  trainer+: {
    optimizer: { type: 'adam', lr: 2e-3 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 50 },
  },
}
