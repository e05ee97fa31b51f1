"""One formula in other languages. `files.exports` builds whole models from these."""
