format: jb-book
root: book/caps-set-point
