"""Files as people save them: `formats` opens one, `layout` finds its rows, `cells` types them."""
