"""Many simulations, on this machine or several, kept so that a stopped run goes on."""
