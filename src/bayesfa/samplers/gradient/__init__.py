"""Methods that follow the gradient of one log density: NUTS and ADVI."""
