"""Which known bugs fit a finding, judged by its symptoms alone.

`bugs` is the shape of the catalogue's entries, and `versions` says which releases have one. An entry
describes its bug in *signs*: `symptoms` reads those that the violations show, and `circumstances`
those that the events before them show. `candidates` holds the entries against both.
"""
