"""Kharratzadeh and Shultz's observer: modules for the prior, the likelihoods and Bayes' rule."""
