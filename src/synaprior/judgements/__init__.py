"""Fitting observers and their rivals to people's probability judgements."""
