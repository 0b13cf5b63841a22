// For a narrow network and a few epochs on a CPU, where Muon gets further than Adam.
{
  batch_size:: 64,
  trainer+: {
    optimizer: { type: 'qa_muon', lr: 4e-3, weight_decay: 0.05 },
    learning_rate_scheduler+: { warmup_steps: 50 },
    moving_average: null,
  },
}
