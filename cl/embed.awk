# Turns cl/NAME.cl into the C string d0i_cl_NAME, and cl/cpu/NAME.cl into d0i_cl_cpu_NAME, as
# lib/kernel/embedded.h declares it.
BEGIN { print "#include \"kernel/embedded.h\"" }

FNR == 1 {
    if (NR > 1)
        print "    ;"
    name = FILENAME
    sub(/^(.*\/)?cl\//, "", name)
    sub(/\.cl$/, "", name)
    symbol = name
    sub(/\//, "_", symbol)
    print "const char d0i_cl_" symbol "[] ="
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
