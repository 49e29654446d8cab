"""Terminal, Markdown, HTML and plots. Computes no statistic."""
