"""An embedded broker and simulated nodes for `piezowatch demo`."""
