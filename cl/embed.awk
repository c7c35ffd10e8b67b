# Turns cl/NAME.cl into the C string d0i_cl_NAME, and cl/cpu/NAME.cl into d0i_cl_cpu_NAME, which the
# library declares. Another library sets `prefix` in place of d0i.
BEGIN {
    if (prefix == "")
        prefix = "d0i"
}

FNR == 1 {
    if (NR > 1)
        print "    ;"
    name = FILENAME
    sub(/^(.*\/)?cl\//, "", name)
    sub(/\.cl$/, "", name)
    symbol = name
    gsub(/\//, "_", symbol)
    print "const char " prefix "_cl_" symbol "[] ="
    print "    \"#line 1 \\\"dim0/" name ".cl\\\"\\n\""
}

{
    escaped = ""
    for (i = 1; i <= length($0); i++) {
        c = substr($0, i, 1)
        escaped = escaped (index("\\\"?", c) ? "\\" : "") c
    }
    print "    \"" escaped "\\n\""
}

END { print "    ;" }
