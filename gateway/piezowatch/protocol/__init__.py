"""All that a node needs: the frame, its codec, the topics and receipts."""
