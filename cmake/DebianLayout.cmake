# Runs on the files of the Debian package before they are packed.
set(share ${CPACK_TEMPORARY_DIRECTORY}/ALL_COMPONENTS_IN_ONE/usr/share)

# Debian's zsh looks in site-functions only under /usr/local.
if(EXISTS ${share}/zsh/site-functions)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
file(WRITE ${share}/doc/turnout/copyright
  "turnout's source names no licence.\n"
  "The copyright notices and licences of the libraries that it is built with are in\n"
  "/usr/share/doc/turnout/notices.\n")

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${share}/doc/turnout/changelog "turnout (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Built from source. The Git history has the changes.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
execute_process(COMMAND gzip -9n ${share}/doc/turnout/changelog COMMAND_ERROR_IS_FATAL ANY)
