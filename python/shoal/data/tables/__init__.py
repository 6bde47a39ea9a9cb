"""Tables as people save them: `files` opens one, `layout` finds its rows, `cells` types them."""
