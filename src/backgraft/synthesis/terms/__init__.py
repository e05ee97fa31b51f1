"""The default search for terms over a finite algebra."""
