"""Tables as people save them. `table.py` is the way in; the rest find the layout, parse rows and read cells."""
