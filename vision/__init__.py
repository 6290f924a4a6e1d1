"""What the processor does with pictures: reading, regions, captions, relevance. Shipped as remote code."""
