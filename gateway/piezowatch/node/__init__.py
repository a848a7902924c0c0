"""The other end of the protocol: a node that publishes frames and follows receipts."""
