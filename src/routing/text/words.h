// The English words that name no subject, and how a text is searched for them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::routing {

using Words = std::vector<std::string>;

// Each list has a space before and after every word. Any other word names a subject.
inline constexpr std::string_view kYes =
    " yes yeah yep yup ya y ok okay k sure alright absolutely definitely certainly correct right exactly "
    "confirm confirmed approve approved agreed proceed continue lgtm fine good great perfect sounds works "
    "ahead ";
inline constexpr std::string_view kNo = " no nope nah n not dont never nevermind wrong ";
inline constexpr std::string_view kLinks = " and or also but then plus same only just except instead make ";
inline constexpr std::string_view kPointers =
    " it its that thats this those these them they their theirs there one ones he she him his her again too "
    "instead else another other others same more either both ";
inline constexpr std::string_view kAsking = " what whats which where when who how why ";
inline constexpr std::string_view kAuxiliaries =
    " is are was were do does did can could will would should shall may have has ";
inline constexpr std::string_view kFillerWords =
    " a an the i im id ill me my we us our you your be am of so as if please pls thanks thank go lets let "
    "like want need now well very much all any anything something help assist today first second third last "
    "next mind in at on for from to with without by around about under over before after ";

bool is_in(std::string_view list, std::string_view word);
bool has_any(const Words& words, std::string_view list);

// Whether a word is directly followed by one of a list.
bool has_phrase(const Words& words, std::string_view first, std::string_view list);

// A number, a code or an address.
bool is_value(const std::string& word);

std::size_t count_subject_words(const Words& words);

// The words between spaces and commas, in lower case and without their punctuation, so that "don't" and
// "AB-12" are one word each. A script without spaces has about a word to two characters.
Words plain_words(std::string_view text);

}  // namespace turnout::routing
