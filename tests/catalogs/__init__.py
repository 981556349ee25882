"""Superset itself, and stand-ins for the catalogs and dashboard tools that cannot run here.

Each stand-in has the table `sales.orders` on a production connection, and a namesake on a development one. `shown`
gives whether an asset is certified there, and all its texts; `edit` is a person who changes it by hand.
"""

THEIRS, SECRET = 'Ask the finance team. <Größe> & "more"', "sample-s3cret"
