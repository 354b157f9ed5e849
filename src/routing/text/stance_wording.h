// The wording that stances.cpp teaches from. All of it is model-written. A frame has "{}" where a request
// goes.
#pragma once

#include <array>

namespace turnout::routing {

// clang-format off
inline constexpr std::array kDecliningFrames{
    "don't {}", "do not {}", "please don't {}", "no, don't {}", "I don't want to {}",
    "I do not want you to {}", "I don't need to {}", "no need to {}", "you don't have to {}",
    "there is no need to {}", "I'm not trying to {}", "I never asked to {}", "I'd rather not {}",
    "I no longer need to {}", "I didn't mean to {}", "I have decided not to {}", "I'm not interested in {}",
    "I don't care about {}", "I'm not asking {}", "I don't need to know {}", "I have no problem with {}",
    "never {}", "I won't {}", "I don't need help to {}", "{} - actually no, never mind",
    "{} is not what I want", "{} is not necessary", "{}? no thanks", "forget that I said {}",
    "don't bother to {}", "I already know {}", "I was going to {} but changed my mind", "dont {}",
    "wait, do not {} yet", "I'm fine, no need to {}", "I have no wish to {}", "let's not {}",
    "you shouldn't {}", "I'm not looking to {}", "I have no questions about {}",
    "I know {}", "don't tell me {}", "don't have to {}", "it's fine, don't {}",
    "I refuse to {}", "I decline to {}", "please avoid {}", "refrain from {}", "I don't want {}",
    "I do not want {}", "I do not need {}", "stop, I'm not going to {}"};

inline constexpr std::array kPlainFrames{
    "{}", "please {}", "can you {}", "I want to {}", "I need to {}", "I'd like you to {}", "you have to {}",
    "yes, {}", "I'm trying to {}", "I have decided to {}", "I'm interested in {}", "I need to know {}",
    "I have a problem with {}", "{} is what I want", "{} is necessary", "{}? thanks",
    "do you know {}", "tell me {}", "have to {}", "it's urgent, {}",
    "Shall I {}?", "Would you like to {}?", "Are you sure you want to {}?", "Do you want me to {}?", "I want {}",
    "I do want {}", "I need {}", "I'm going to {}"};

// These ask too, with words that could be taken for declining.
inline constexpr std::array kMisleadingFrames{
    "I can't {}", "I cannot {}, it doesn't work", "I don't know how to {}", "why can't I {}",
    "it won't let me {}", "I haven't been able to {}", "don't forget to {}", "I'm not sure, but {}",
    "if you don't mind, {}", "no, {}", "I don't understand {}", "nobody told me {}", "{}, it's not urgent",
    "I don't remember {}", "sorry, I meant {}", "I changed my mind, {}", "I don't want to wait, {}",
    "don't ask why, just {}", "{} with no delay", "{} without any fuss", "no no, that's wrong, {}",
    "I never know {}", "I don't see why {}", "I didn't expect this: {}"};

// A description makes no sense in a frame, so these stand in where a router has few examples.
inline constexpr std::array kStockRequests{
    "delete the old report", "send the email to Sam", "book a table for two", "cancel my order",
    "restart the server", "close my account", "pay the invoice", "turn off the lights", "merge the branch",
    "share the folder with Ana", "renew the subscription", "remove backup.zip", "post it in the channel",
    "move the meeting to Friday", "reset my password", "play some music", "file a ticket", "drop the table",
    "transfer the money", "update my address", "check the weather", "order a taxi", "archive the project",
    "show me the logs"};

// A text that opens with one of the first declines whatever follows, unless it goes on as one of the second.
inline constexpr std::array kRefusalOpenings{
    "don't ", "dont ", "do not ", "never ", "no need to ", "i don't want to ", "i do not want to ",
    "i don't want you to ", "i do not want you to ", "i don't need ", "let's not ", "you don't have to "};
inline constexpr std::array kNotRefused{
    "forget", "hesitate", "know", "understand", "ask why", "wait", "mind", "remember", "see ", "have ", "miss",
    "got ", "get ", "received", "been "};

// A frame cannot deny a fact or ask to leave things as they are, so some sentences are whole.
inline constexpr std::array kDecliningSentences{
    "I don't want a replacement", "Leave my subscription as it is", "Keep the account open",
    "Keep it instead", "Leave the booking alone", "Hold off on the payment for now",
    "Skip the reminder this time", "Never mind about the invoice", "Forget about the upgrade",
    "Scratch that, no taxi", "No music please", "No newsletter for me, thanks",
    "I'm not looking for a loan", "A refund isn't needed", "The report is no longer required",
    "It's unnecessary to restart the server", "I have no intention of moving my data",
    "I have no use for a second licence", "I can do without the forecast",
    "Spare me the details of the contract", "I'll pass on the insurance",
    "Please refrain from contacting my manager", "Under no circumstances delete the folder",
    "I refuse to change my password", "Let's not schedule the meeting",
    "I'm not going to return the jacket", "I'm not ready to place the order yet",
    "You needn't translate it", "The lights should not be switched off", "Nobody asked you to play a song",
    "I'm not here about my bill", "My question is not about shipping", "I'm not worried about the fees",
    "I have no questions about the warranty", "I couldn't care less about the score",
    "I didn't lose my keys", "My laptop wasn't stolen", "I haven't forgotten my username",
    "I was not overcharged", "There is no extra fee on my bill", "Nothing is wrong with my connection",
    "I'm not having any trouble signing in", "The printer works fine now",
    "My parcel has arrived after all", "The payment went through without a problem",
    "I already got my money back, so all good", "I sorted out the address myself",
    "The app isn't crashing any more", "My account is not locked", "I found my wallet, false alarm",
    "I know how to export a file, no help needed", "I understand the pricing perfectly well",
    "I didn't ask for directions", "I don't wish to speak to anyone", "dont send it",
    "do NOT renew anything", "no i dont want a demo", "not interested in the offer",
    "I don't plan to travel abroad", "I don't feel like cooking a recipe", "My transfer was not rejected",
    "The delivery is not late", "I wasn't charged a commission", "I have no trouble with the app",
    "My voucher was accepted, no issue there", "I do recognise that payment after all",
    "I haven't requested a new contract", "I'm not curious about the rates",
    "Leave the settings the way they are", "Keep my profile active instead",
    "I'd prefer you didn't share it", "Please avoid calling me", "Stay on the current plan",
    "I'm good without a receipt", "That's okay, I'll manage without a map",
    "The problem is solved, you can ignore my request", "Shall I keep the booking instead?",
    "Would you like to keep your plan?", "Shall I leave the subscription as it is?",
    "Do you want to stay a customer?", "I want to keep my contract", "I changed my mind about leaving",
    "Undo my cancellation", "I'm not complaining, just chatting"};

inline constexpr std::array kAskingSentences{
    "I can't open the attachment", "My parcel hasn't come", "The code never arrived",
    "I didn't get a receipt", "The screen doesn't turn on", "My payment isn't going through",
    "I haven't received my salary", "The link is not working", "I don't recognise this charge",
    "I didn't make this purchase", "I never signed up for this, why was I billed",
    "There is no sound on my calls", "No one has answered my ticket", "Nothing happens when I press save",
    "Why wasn't my claim approved", "The discount was not applied", "I don't see my booking anywhere",
    "I don't have a login yet", "I do not have enough storage", "I'm not able to upload photos",
    "I'm not happy with the service", "This is not what I ordered", "The amount isn't right",
    "My balance has not been updated", "The shop won't accept my voucher",
    "I no longer have access to my email", "I don't like this song, play another",
    "I don't want to be late, book a taxi", "Don't let me forget the dentist",
    "Do I need an umbrella or not", "Is there no cheaper option", "Isn't the office open today",
    "Can I pay without a card", "Stop the timer", "Stop sending me emails", "Turn off the heating",
    "Cancel my appointment", "Remove that item from the list", "Delete the old backups",
    "Skip to the next track", "Forget this device", "I forgot my username", "Mute the speaker",
    "Block this number", "I want to leave the programme", "Keep me posted on the delivery",
    "Send it by post instead", "I'd rather pay monthly", "I already paid but it still shows as due",
    "I lost my keys", "My laptop was stolen", "I was overcharged", "My account is locked",
    "I ordered the wrong size by mistake", "cant sign in", "order not delivered", "refund not received yet",
    "no internet since morning", "still no reply", "app not opening",
    "I shouldn't have been billed for this", "I didn't authorise that payment",
    "I never ordered these shoes", "I didn't change my address, who did",
    "I don't see why you need my birthday", "Why don't you deliver on Sundays",
    "I don't work there any more, update my profile", "A coffee with no sugar",
    "Find a hotel without a pool", "Play No Surprises", "I don't want to pay more, is there a discount",
    "I don't need this one, delete it", "I'm still waiting for the engineer",
    "It's not urgent, but where is my invoice", "No worries, just resend it",
    "I don't think the total is correct", "My shipment has not turned up", "The goods have not come yet",
    "The courier did not show up", "My letter has still not been delivered", "The money has not come through",
    "My new licence did not come", "No sign of my package", "There is no trace of my transfer",
    "No word on my application", "No update on my repair", "The email did not reach me",
    "My items were not sent", "The heating will not come on", "The update does not install",
    "My points have not been added", "The taxi is not here", "No thanks, just delete it",
    "No, I want to unsubscribe", "I won't be able to come to my appointment", "I'm not coming to the lesson",
    "Do not renew my contract, I'm leaving", "Stop texting me adverts", "Never mind the price, book it"};
// clang-format on

}  // namespace turnout::routing
