"""From a recipe to committed views: jobs, scheduling and the worker pool."""
