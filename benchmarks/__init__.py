"""Speed, memory and accuracy. docs/performance.md gives the method and the figures."""
