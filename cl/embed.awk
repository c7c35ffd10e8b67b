# Turns each NAME.cl into the C string d0i_cl_NAME, as lib/kernel/embedded.h declares it.
BEGIN { print "#include \"kernel/embedded.h\"" }

FNR == 1 {
    if (NR > 1)
        print "    ;"
    name = FILENAME
    sub(/.*\//, "", name)
    sub(/\.cl$/, "", name)
    print "const char d0i_cl_" name "[] ="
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
