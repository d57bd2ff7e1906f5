"""The stages of `fasttext-det detect`: inputs, then a job on each in workers, then output."""
