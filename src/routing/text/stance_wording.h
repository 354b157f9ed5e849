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
    "show me the logs", "refill my prescription", "rotate the API keys", "translate the contract into Polish",
    "rebook the flight to Lisbon", "convert the video to MP4", "raise my credit limit", "water the tomatoes",
    "export the ledger as CSV", "enrol my son in chemistry", "replace the brake pads",
    "summarise chapter three", "install the CUDA driver", "freeze my debit card", "set a timer for the pasta",
    "submit the VAT return", "look up the league table", "print the shipping label",
    "invite Priya to the workspace", "find a vegan recipe", "roll back the deployment",
    "upgrade to the family plan", "call my sister", "draft a tenancy agreement", "sell my Tesla shares",
    "add oat milk to the list", "change the delivery slot", "approve the leave request",
    "plot revenue by quarter", "send a plumber round", "unlock the front door", "claim for the storm damage",
    "read me the headlines"};

// Such a router has no requests to show how varied asking is either, so these faults, questions and orders do.
inline constexpr std::array kStockTraffic{
    "Kubernetes pod in CrashLoopBackOff after the upgrade", "502 from the checkout API",
    "TypeError on line 40 of parser.py", "Excel freezes when I open the budget",
    "The nightly ETL job timed out again", "Postgres replica is lagging by an hour",
    "Bluetooth keeps dropping in the car", "The boiler shows fault F28", "Dishwasher leaking from the bottom",
    "My bike's gears slip on hills", "There is mould behind the wardrobe",
    "The lift on the third floor is stuck", "Zoom camera shows a black picture",
    "Sync has been spinning since Tuesday", "The barcode scanner beeps twice and dies",
    "Two buttons are missing from the toolbar", "The PDF comes out with garbled fonts",
    "Git says my branch has diverged", "TLS handshake fails on staging", "Disk usage is at 98% on db-02",
    "The game crashes at the loading screen", "Charged twice for one ride",
    "My payslip is short by two shifts", "The ATM swallowed my card",
    "Exchange rate looks wrong on my statement", "A stranger is using my loyalty points",
    "Somebody changed my phone number overnight",
    "Got an odd call from someone claiming to be the tax office", "The sofa arrived with a torn cushion",
    "Wrong colour in the box", "My suitcase went to Madrid and I went to Milan",
    "The driver was rude and twenty minutes late", "Rash on both arms since starting the tablets",
    "My knee hurts going down stairs", "The dog ate a whole bar of chocolate",
    "My neighbour's tree is over our fence", "The landlord is keeping my deposit",
    "Meter reading is far too high", "Check engine light came on", "I keep getting logged out",
    "Search isn't finding my notes", "The thermostat won't pair with the hub", "Webhooks aren't firing",
    "I can't log in to the student portal", "Subtitles don't match the audio",
    "The build doesn't pass on ARM", "My tax code hasn't changed", "Contactless is not working abroad",
    "The promo code wasn't recognised", "Notifications never show up on my watch", "Who wrote Middlemarch?",
    "What's the population of Peru?", "When does the season start?", "How far is the moon?",
    "Why is the sea salty?", "Where is the nearest petrol station?", "Which is better, Rust or Go?",
    "How many grams in an ounce?", "What time is it in Seoul?", "Who is playing tonight?",
    "Will it snow at the weekend?", "What does EBITDA stand for?", "Is ibuprofen safe with warfarin?",
    "Are dogs allowed on the ferry?", "Does the policy cover flooding?", "Is the museum free on Sundays?",
    "Do you ship to Norway?", "Am I eligible for the grant?", "Has my visa been approved?",
    "Did the cheque clear?", "Should I fix my mortgage or stay on a tracker?",
    "Is there a limit on withdrawals?", "Are we compliant with ISO 27001?",
    "Is my plan still valid after I move?", "How long does a SEPA transfer take?",
    "What happens if I miss a payment?", "How much holiday do I have left?",
    "Which vaccines are required for Kenya?", "Can two people share one membership?",
    "Could we get a quote for forty chairs?", "Can I have a window seat?", "May I bring my own wine?",
    "Any good thrillers out this month?", "What's on my calendar tomorrow?",
    "How do you say thank you in Greek?", "What is the derivative of x squared?",
    "Is it worth repairing a ten-year-old fridge?", "Who do I talk to about parking permits?",
    "What's the status of claim 88213?", "How bad is the traffic on the ring road?",
    "Requesting a copy of my medical records", "We need a sandbox tenant for the auditors",
    "Need a W-2 for last year", "Looking for a two-bedroom flat near the station",
    "Our team would like a bigger meeting room", "New starter on Monday, needs a badge and a desk",
    "Grant Omar read access to the S3 bucket", "Limit uploads to 20 MB", "Exclude weekends from the chart",
    "Disable autoplay", "Revoke the contractor's token", "Make the repository private",
    "Hide my profile from search", "Waive the late fee", "Pause my deliveries for August",
    "Take me off the rota", "Lower the blinds", "Dim the bedroom lamp", "Split the bill three ways",
    "Write a limerick about a goat", "Explain quantum tunnelling simply", "Fix the grammar in this paragraph",
    "Generate a logo for a bakery", "Compare the two phone tariffs", "Solve 3x + 7 = 22",
    "Write a SQL query for monthly churn", "Recommend a podcast about history", "Plan three days in Kyoto",
    "Remind me to feed the cat", "Tell me a joke", "Flip a coin", "Put on some jazz",
    "Wake me at half past six", "Get the latest price of gold", "Scrape the headlines from this URL",
    "Track parcel JD0146", "opening hours", "refund status", "IBAN and SWIFT code", "gluten free options",
    "pension contribution rate", "talk to a human", "bus times to the airport", "size guide",
    "invoice copy pls", "volume up", "forgot pin", "hello", "good morning, how are you", "thanks a lot",
    "are you a robot", "I'm bored", "I'm moving house next month", "We're expecting a baby in May",
    "I've just been made redundant and have three loans",
    "My daughter turns 18 soon and wants her own account",
    "I paid on Friday, the shop says it's unpaid, and my bank says it's gone",
    "I've restarted it twice and swapped the cable, and it still flashes red",
    "Since the last release, the export takes ten minutes and half the rows are blank",
    "I'm researching coral reefs and would like recent papers on bleaching",
    "We run a small cafe and are thinking of taking card payments",
    "yes, that's right", "yep, spot on", "agreed, go ahead", "great answer, well done", "you understood me",
    "that was exactly it", "either one suits me", "okay, sounds good", "say that once more", "sure, you pick",
    "Clear all my reminders", "Cancel every booking this week", "Restore the defaults", "Wipe the history",
    "my saved playlists", "Switch everything off"};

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
