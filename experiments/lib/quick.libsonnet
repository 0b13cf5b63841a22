// For short runs on a CPU: more and smaller steps in an epoch.
{
  batch_size:: 32,
  trainer+: { optimizer+: { lr: 2e-3 }, learning_rate_scheduler+: { warmup_steps: 50 } },
}
