"""What can be done with any estimator: fit it to groups, backtest it, save it and apply it."""
